# Lists each cell's rank. Of the mesh's 48 layers, rank 0 gets the first $LAYERS.
BEGIN {
    print "FoamFile { version 2.0; format ascii; class labelList; object owners; }"
    print "("
    for (cell = 0; cell < 48 * 24 * 24; cell++)
        print (cell % 48 >= ENVIRON["LAYERS"] + 0)
    print ")"
}
