typedef void FILE;
