def power(matrix):
    result = matrix
    for _ in range(30):
        result = result @ matrix
    return result
