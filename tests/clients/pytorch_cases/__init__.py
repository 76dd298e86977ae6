"""The cases of `check_pytorch.py`. Each module also runs on an NVIDIA GPU, with `python -m`."""
