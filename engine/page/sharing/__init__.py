"""Results that outlive the page: links and downloads."""
