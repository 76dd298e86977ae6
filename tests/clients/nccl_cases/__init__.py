"""Programs that use NCCL. Only `training` needs more than Python itself."""
