"""Models trained in the app. `captioning` fills the table, and `evaluation` reads it."""
