"""Captioning networks behind one interface, their vocabulary, and the checkpoints that hold both."""
