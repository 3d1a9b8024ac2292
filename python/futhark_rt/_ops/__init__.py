"""What futhark_rt.torch and futhark_rt.jax share. No module here imports a framework.

signature   reads an entry point's type, sizes included, and flattens its values into leaves
routines    writes Futhark around it: a flat function, and vjp, jvp and map of any such function
operator    turns a call's arguments into a routine, its sizes and its arrays
failures    says what the compiler could not differentiate, and where
"""
