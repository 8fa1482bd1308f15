//! The `swingup` command as users meet it, and the readers of its files.

mod commands;
mod damage;
mod folders;
mod games;
#[cfg(unix)]
mod interruptions;
mod mutations;
mod pictures;
mod place;
mod policy_file;
mod registry;
mod settings;
mod stored;
mod sweeps;
