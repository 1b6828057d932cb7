"""Text to sections or rows."""
