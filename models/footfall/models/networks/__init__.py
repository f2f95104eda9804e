"""The networks that recipes describe: in floats for a draft, and in Brevitas."""
