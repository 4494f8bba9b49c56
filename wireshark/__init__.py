"""Ways to look at MRC frames: a Wireshark dissector and profile, pcapng, and Scapy layers."""
