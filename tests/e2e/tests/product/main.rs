mod compiling;
mod diagnosing;
mod driver;
mod running;
