"""What scenes are made of: textures, gaits, photographs and real events."""
