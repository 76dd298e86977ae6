mod compiling;
mod diagnosing;
mod driver;
mod resources;
mod running;
