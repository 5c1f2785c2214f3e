"""The lark grammar of ALisp."""
