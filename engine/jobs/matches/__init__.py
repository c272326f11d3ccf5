"""Getting matches out: as copies, links, a PDF or keywords."""
