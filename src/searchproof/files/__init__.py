"""Reading the files that users bring, and writing ours without ever leaving half of one."""
