"""The page's jobs: each reads a tab's form, calls its function in `jobs`, and draws the result."""
