"""Which of many columns differ between the classes, and what they are worth to a rule."""
