"""Safe files and directories, fingerprints, and the cache."""
