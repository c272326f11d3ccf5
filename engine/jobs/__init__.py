"""Work made of many requests: one function for each feature. Nothing here prints, or names a flag."""
