"""The CPU's hot loops, in numba. A file is imported only when one of its kernels is not in the cache.

Every thread of the team calls a loop, with its number and the team's size before the launch's arguments.
"""
