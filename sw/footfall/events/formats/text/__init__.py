"""Events as text, a row for each, however a program or a spreadsheet saved them."""
