"""What people will watch, and top-N lists."""
