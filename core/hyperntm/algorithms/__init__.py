"""Search algorithms. Each module or package here that defines `ALGORITHM` is one."""
