use anyhow::Result;
use clap::builder::PossibleValuesParser;
use xtask_tools::ALL;

#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_parser = PossibleValuesParser::new(ALL.iter().map(|set| set.name)))]
    sets: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    for name in &args.sets {
        for set in ALL.iter().filter(|set| set.name == name) {
            println!("{}", set.prefix()?.display());
        }
    }
    Ok(())
}
