"""How sure a model may be of new rows, learnt from held-out ones and saved without them."""
