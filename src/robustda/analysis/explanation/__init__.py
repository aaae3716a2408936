"""Why a rule answers as it does: its equation, its columns' effects, and each row's reasons."""
