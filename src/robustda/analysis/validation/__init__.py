"""How well rules do on rows that they did not see."""
