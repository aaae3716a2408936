"""What each column shows alone: its spread, ranks, possible range and piles of one value."""
