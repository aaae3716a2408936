"""What the searches for a sound core of each class share."""
