mod evidence;
mod fixture;
mod forgeries;
mod formats;
mod vectors;
mod verdicts;
