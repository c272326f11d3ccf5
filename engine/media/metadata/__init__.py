"""What a file says of itself: keywords, rating, caption, date and place."""
