"""What the pages share: rendering, reading forms, and showing errors."""
