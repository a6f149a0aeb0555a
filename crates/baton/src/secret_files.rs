//! Lets each secret setting, such as `BATON_MASTER_KEY`, be read from the file that `BATON_MASTER_KEY_FILE` names.

use clap::error::ErrorKind;
use clap::{Arg, Command};

/// Makes each file's content the default of its setting. A file that cannot be read is a usage error.
pub fn as_defaults(command: Command) -> Command {
    command.mut_args(with_default_from_file).mut_subcommands(as_defaults)
}

fn with_default_from_file(argument: Arg) -> Arg {
    let Some(name) = argument.get_env().filter(|_| argument.is_hide_env_values_set()) else { return argument };
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
    let name = name.to_string_lossy();
    let Some(file) = variable(&format!("{name}_FILE")).filter(|_| variable(&name).is_none()) else { return argument };
    let secret = std::fs::read_to_string(&file).unwrap_or_else(|error| {
        clap::Error::raw(ErrorKind::Io, format!("{name}_FILE: could not read {}: {error}\n", file.display())).exit()
    });
    // Without its variable, which would count even when it is empty.
    argument.env(None).required(false).default_value(secret.leak().trim()).hide_default_value(true)
}
