<ejb-jar/>
