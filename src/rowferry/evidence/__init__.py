"""Reports for an auditor: what a command compared or removed, in one file that holds no row's values."""
