use crate::machine::Machine;
use crate::package::{lay_out, remove_folder};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::{env, fs};

const LINK_TARGET: &str = "../lib/zluda/bin/zluda";

#[derive(clap::Args)]
pub struct Args {
    /// Where to put the folder lib/zluda and the link bin/zluda [default: ~/.local]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let prefix = args
        .prefix
        .or_else(|| Some(env::home_dir()?.join(".local")));
    let prefix = std::path::absolute(prefix.context("there is no home folder: give --prefix")?)?;
    let (folder, bin) = (prefix.join("lib/zluda"), prefix.join("bin"));
    let link = bin.join("zluda");
    let is_linked = link
        .read_link()
        .is_ok_and(|target| target == Path::new(LINK_TARGET));
    ensure!(
        is_linked || link.symlink_metadata().is_err(),
        "{} is in the way",
        link.display()
    );
    let is_ours = folder.join("bin/zluda").exists();
    ensure!(
        is_ours || !folder.exists(),
        "{} is in the way",
        folder.display()
    );

    // An earlier installation stays in place until the new one is complete.
    let (new, old) = (
        folder.with_extension("installing"),
        folder.with_extension("replaced"),
    );
    remove_folder(&new)?;
    remove_folder(&old)?;
    lay_out(&new, Machine::Host)?;
    if is_ours {
        fs::rename(&folder, &old)?;
    }
    fs::rename(new, &folder)?;
    remove_folder(&old)?;
    if !is_linked {
        fs::create_dir_all(&bin)?;
        std::os::unix::fs::symlink(LINK_TARGET, &link)?;
    }
    println!("installed {}", link.display());
    if !env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|entry| entry == bin) {
        println!("add {} to PATH to run it as `zluda`", bin.display());
    }
    Ok(())
}
