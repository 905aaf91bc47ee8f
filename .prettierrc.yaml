tabWidth: 4
printWidth: 120
