use std::io;

fn main() -> io::Result<()> {
    let text = io::read_to_string(io::stdin())?;
    print!("{}", tally::report(&tally::counts(tally::words(&text))));
    Ok(())
}
