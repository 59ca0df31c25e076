"""The pages under Admin."""
