//! Plans, the task graph and the scheduler of fanout, with no clock or I/O.
