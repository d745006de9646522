# Stands in for three downloads. With no target of their names, ORT links the distribution's libraries.
