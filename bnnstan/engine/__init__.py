"""The only code that compiles, starts CmdStan or touches a shared library."""
