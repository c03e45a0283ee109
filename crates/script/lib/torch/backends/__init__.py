"""Flags that choose among kernels. Those for precision change neither memory nor values here."""

fp32_precision = "none"
