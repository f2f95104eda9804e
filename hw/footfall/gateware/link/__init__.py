"""The host link: packets out, blocks of words in, and the UART that carries them."""
