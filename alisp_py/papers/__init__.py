"""The results of the ALisp and HEXQ papers, made again."""
