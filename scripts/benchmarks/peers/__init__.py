"""Other libraries' ways to do each operation, set up to give the same answer as ours."""
