# Turns the rows of functions.def into those of the Fortran bindings, whose names are in lower case.
function binding(suffix) {
    print "BINDING(" symbol suffix ", " name ", " (count > 11 ? 14 : count + 3) ")"
}

# MPICH has renamed its bindings for large counts.
function f08(suffix) {
    binding(suffix large)
    if (large)
        binding("_c" suffix)
}

/^[A-Z_]*FUNCTION\(/ { row = "" }
{ row = row $0 }

row ~ /^[A-Z_]*FUNCTION\(.*\)$/ {
    count = split(row, words, /[(,)] */) - 4
    name = words[1] == "FUNCTION" ? words[3] : words[2]
    symbol = "mpi_" tolower(name)
    large = sub(/_c$/, "", symbol) ? "large_" : ""
    if (words[1] == "DOUBLE_FUNCTION") {
        print "DOUBLE_BINDING(" symbol "_, " name ")"
        print "DOUBLE_BINDING(" symbol "_f08_, " name ")"
    } else if (name !~ /^T_|_[cf]2[cf]$|(c2f08|f082c)$/) {
        if (!large)
            binding("_")
        if (!large && row ~ /baseptr/)
            binding("_cptr_")
        f08("_f08_")
        if (row ~ /ptr ([a-z]*buf|buffer|[a-z]*_addr|base|location)[,)]/)
            f08("_f08ts_")
    }
    row = ""
}
