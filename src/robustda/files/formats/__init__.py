"""From bytes to cells: each format gives named columns, in pieces that load on their own."""
