"""What a model keeps for checking rows. It is learnt from the held-out sample when first needed."""
