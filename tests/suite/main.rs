//! One binary for all the tests, which saves linking a dozen.

mod access;
mod bad_input;
mod behaviour;
mod checkpoints;
mod child;
mod crash_steps;
mod damage;
mod fields;
mod following;
mod format;
mod full_disk;
mod lanes;
mod life_cycle;
mod migration;
mod model;
mod power_cuts;
mod processes;
mod space;
