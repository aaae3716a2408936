"""The statistical tables of a fit."""
