"""What a bake-off keeps in its folder."""
