grep -qx hello greeting.txt
