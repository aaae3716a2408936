"""What a model keeps for judging rows. It is learnt from the fit's sample when first needed."""
