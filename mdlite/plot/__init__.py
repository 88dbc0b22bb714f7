"""What `mdlite plot` computes and draws."""
